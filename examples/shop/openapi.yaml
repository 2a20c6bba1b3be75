openapi: 3.1.0
info: { title: Shop, version: "1" }
servers:
  - url: /
paths:
  /orders/{order}:
    get:
      operationId: getOrder
      summary: Shows what was paid for an order, and what was refunded.
      parameters:
        - $ref: "#/components/parameters/order"
      responses:
        "200": { description: The order. }
  /orders/{order}/refunds:
    post:
      operationId: refund
      summary: Pays back some or all of an order.
      parameters:
        - $ref: "#/components/parameters/order"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [cents]
              properties:
                cents: { type: integer, minimum: 1, description: How much to pay back. }
      responses:
        "200": { description: The order after the refund. }
components:
  parameters:
    order:
      name: order
      in: path
      required: true
      description: The order's number, such as A-1042.
      schema: { type: string }
