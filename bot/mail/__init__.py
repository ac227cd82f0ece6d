"""Email: notices, sign-in links, and the files of `send` steps."""
