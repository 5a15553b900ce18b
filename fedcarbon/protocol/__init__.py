"""What the server and the sites say to each other."""
