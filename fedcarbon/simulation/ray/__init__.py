"""`runtime=ray`: the same workers as actors, on a cluster that shares no disk with us."""
