"""The default training method: heads are fitted to cached features of a frozen encoder."""
