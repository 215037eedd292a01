"""Reading and writing picture, clip and sound files."""
