"""Keys, certificates and the kits that hold them."""
