"""How what the sites have worked out reaches the server: in the clear, as a secure sum, or under noise."""
