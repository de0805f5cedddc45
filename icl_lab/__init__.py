"""What a student need not read: flags, table output, figures, the command and real models."""
