"""Images and annotations as users have them, as plain records."""
