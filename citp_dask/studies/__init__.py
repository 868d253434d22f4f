"""Studies: several configurations, each trained and tested on several splits."""
