"""What a user asks for, each written once for the command line, the app and the API."""
