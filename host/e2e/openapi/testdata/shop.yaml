openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [{url: "https://shop.invalid/api"}]
paths:
  /orders:
    get:
      operationId: listOrders
      summary: List orders
      tags: [orders]
      parameters:
        - {name: status, in: query, schema: {type: array, items: {type: string}}}
        - {name: filter, in: query, schema: {type: object}}
        - {name: provider, in: query, schema: {type: string}}
        - {name: select, in: query, schema: {type: string}}
        - {name: "page[size]", in: query, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
        - {name: api_key, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: Orders
          headers: {X-Rate-Left: {schema: {type: integer}}, Set-Cookie: {schema: {type: string}}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Order"}}}}
    post:
      operationId: createOrder
      tags: [orders]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
      responses: {"201": {description: Made}}
  /orders/search:
    post:
      operationId: searchOrders
      requestBody: {content: {application/json: {schema: {oneOf: [{type: string}, {type: array, items: {type: integer}}]}}}}
      responses: {"200": {description: Found}}
  /orders/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
      - {name: X-Note, in: header, schema: {type: string}}
    get:
      operationId: getOrder
      tags: [orders]
      responses: {"200": {description: One, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}}
    head: {operationId: peekOrder, responses: {"200": {description: There}}}
    patch:
      operationId: updateOrder
      parameters:
        - {name: id, in: query, schema: {type: integer}}
        - {name: body, in: query, schema: {type: string}}
      requestBody: {content: {application/merge-patch+json: {schema: {$ref: "#/components/schemas/Change"}}}}
      responses: {"200": {description: Changed}}
    delete: {operationId: deleteOrder, responses: {"204": {description: Gone}}}
  /orders/{id}/invoice.{format}:
    get:
      operationId: getInvoice
      responses: {"200": {description: A file, content: {application/pdf: {}}}, "302": {description: It is elsewhere}}
  /orders/{id}/photos:
    post:
      operationId: addPhotos
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                photos: {type: array, items: {type: string, format: binary}}
                caption: {type: string}
                place: {type: object}
      responses: {"201": {description: Added}}
    put:
      operationId: setPhoto
      requestBody: {content: {"image/*": {schema: {type: string, format: binary}}}}
      responses: {"200": {description: Set}}
  /refunds:
    post:
      operationId: refund
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              properties: {amount: {type: integer}, tags: {type: array, items: {type: string}}, card: {type: object}, extra: {type: object}}
            encoding: {card: {style: deepObject, explode: true}}
      responses: {"200": {description: Done}}
    put:
      operationId: importRefunds
      requestBody: {content: {text/csv: {schema: {type: string}}}}
      responses: {"200": {description: Done}}
  /pets:
    post:
      operationId: addPet
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
      responses: {"200": {description: Done}}
    put:
      operationId: setAnimal
      requestBody: {content: {application/json: {schema: {oneOf: [{$ref: "#/components/schemas/Hen"}, {$ref: "#/components/schemas/Cow"}]}}}}
      responses: {"200": {description: Done}}
  /anything/{a}/x/{b}:
    post:
      operationId: everywhere
      parameters:
        - {name: a, in: path, required: true, schema: {}}
        - {name: b, in: path, required: true, style: label, schema: {}}
        - {name: q, in: query, schema: {}}
        - {name: deep, in: query, style: deepObject, schema: {}}
        - {name: X-Free, in: header, schema: {}}
        - {name: Host, in: header, schema: {type: string}}
        - {name: X-HTTP-Method-Override, in: header, schema: {type: string}}
        - {name: Authorization, in: header, schema: {type: string}}
        - {name: crumb, in: cookie, schema: {}}
      requestBody:
        content:
          multipart/form-data:
            schema: {type: object, properties: {file: {type: string, format: binary}}, additionalProperties: true}
      responses: {"200": {description: Done}}
  /reports/quarterly:
    get: {operationId: getTheQuarterlyReportOfAllOrdersThatWereRefundedInPartByRegion, responses: {}}
    put: {operationId: getTheQuarterlyReportOfAllOrdersThatWereRefundedInPartByMonth, responses: {}}
  /admin/reset:
    post: {operationId: reset, x-internal: true, responses: {}}
  /lost: {$ref: "paths/lost.yaml"}
  /../outside:
    get: {operationId: outside, responses: {}}
components:
  schemas:
    Order:
      type: object
      required: [id, item]
      properties:
        id: {type: integer, readOnly: true}
        item: {type: string}
        count: {type: integer, format: int64}
        provider: {type: string}
        invocation_id: {type: string}
        parts: {type: array, items: {$ref: "#/components/schemas/Order"}}
        gone: {$ref: "#/components/schemas/Missing"}
        far: {$ref: "https://schemas.invalid/far.json"}
    Change:
      type: object
      properties:
        note: {type: string, nullable: true}
        state: {type: string, enum: [open, closed], nullable: true}
        item: {type: string}
    Pet:
      type: object
      required: [kind]
      properties: {kind: {type: string}}
      discriminator: {propertyName: kind}
      oneOf: [{$ref: "#/components/schemas/Cat"}, {$ref: "#/components/schemas/Dog"}]
    Animal: {properties: {kind: {type: string}}, discriminator: {propertyName: kind}}
    Hen: {allOf: [{$ref: "#/components/schemas/Animal"}, {properties: {eggs: {type: integer}}}]}
    Cow: {allOf: [{$ref: "#/components/schemas/Animal"}, {properties: {milk: {type: integer}}}]}
    Cat: {allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {lives: {type: integer}}}]}
    Dog: {allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {tricks: {type: integer}}}]}
