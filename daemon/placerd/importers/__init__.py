"""Other schedulers' files as events. Each importer is a module with a `common.Convert` function."""
