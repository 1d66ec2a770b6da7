# What the model scenarios share. They need the `examples` extra.
services:
  openai:
    script:  # The number of replies so far picks the next one.
      - tool_calls: [{name: get_invoice, args: {invoice_id: INV-7}}]
      - tool_calls: [{name: pay_invoice, args: {invoice_id: INV-7, amount: 1250}}]
      - say: Invoice INV-7 is paid.
    prices: {gpt-4o: {input: 2.5, output: 10}}  # Sample prices, for a million tokens.
  invoices:
    kind: http
    routes:
      - {method: GET, path: "/invoices/{id}", json: {id: INV-7, amount: 1250}}
