"""From rows to representatives, and the indexes that find their neighbours."""
