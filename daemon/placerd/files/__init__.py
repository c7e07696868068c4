"""The one reader of YAML and JSON files, for the commands and the importers."""
