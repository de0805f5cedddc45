"""The page of `icl-world explore`. The browser sends all its controls, and gets all the results."""
