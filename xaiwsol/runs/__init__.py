"""What a run is, and how runs are made, resumed, imported, merged and scored."""
