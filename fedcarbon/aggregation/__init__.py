"""The one path by which what sites share reaches the server: stages, reducers and messages."""
