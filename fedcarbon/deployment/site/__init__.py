"""A site's machine: its SuperNode, and the runs in its folder."""
