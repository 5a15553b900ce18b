"""The server's machine: SuperLink behind its proxy, the ServerApp, and the operator's commands."""
