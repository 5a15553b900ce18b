"""Settings, and the catalog that turns the names in them into objects. The YAML entries lie beside this file."""
