"""From a user's file or frame to prepared numbers."""
