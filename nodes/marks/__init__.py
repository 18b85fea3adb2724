"""The nodes for keys, marking and tracing."""
