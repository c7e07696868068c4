"""The events as JSON Schemas and as an AsyncAPI document."""
