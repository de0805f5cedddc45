"""The notes' lessons and claims: a file for each section, and in it a function for each table."""
