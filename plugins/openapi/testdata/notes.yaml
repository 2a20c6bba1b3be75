openapi: 3.1.0
paths:
  /notes/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get: {operationId: getNote}
    delete: {operationId: deleteNote}
