"""The events and routes as JSON Schemas, and as AsyncAPI and OpenAPI documents."""
