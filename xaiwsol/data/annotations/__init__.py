"""From annotations in any format to checked samples."""
