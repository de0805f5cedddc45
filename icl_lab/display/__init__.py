"""From results to text and figures."""
