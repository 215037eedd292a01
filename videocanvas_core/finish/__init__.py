"""From a take to frames and sound: decoding, restore and overlays."""
