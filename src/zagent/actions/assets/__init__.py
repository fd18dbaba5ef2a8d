"""Files and links in a room: ingestion, text extraction and sharing."""
