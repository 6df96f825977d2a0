formatVersion: 1
contexts: {Cards: Gift cards, Sales: What is bought}
infrastructureStores: [journal]
permission_rows_not_commands: []
scope:
  by: shop_id
  global: [{type: Holder, cite: {doc: "3", quote: known in every Shop}}]
  root: {type: Shop, cite: {doc: "1", quote: belongs to a Shop}}
  cite: {doc: "1", quote: It belongs to a Shop by shop_id}
dispositions:
  DECLINED: {class: rejected, cite: {doc: "5", quote: is DECLINED}}
  REFERRED: {class: pending, cite: {doc: "5", quote: is REFERRED}}
  DONE: {class: applied, cite: {doc: "5", quote: it is DONE}}
objectTypes:
  Card:
    context: Cards
    datasource: cards
    doc: "1"
    properties:
      state: {class: canonical, type: enum, cite: {doc: "1", quote: A Card has a state}}
      balance: {class: canonical, type: integer, cite: {doc: "1", quote: a balance}}
      note: {class: opaque, type: enum, cite: {doc: "1", quote: a note}}
      extras: {class: unknown}
      colour:
        class: canonical
        type: enum
        from: {field: extras, key: colour}
        cite: {doc: "1", quote: extras hold the colour}
      tier:
        class: derived
        type: enum
        cite: {doc: "1", quote: a tier}
        canonical_values: {values: [GOLD], cite: {doc: "1", quote: GOLD or PLAIN}}
      spent:
        class: derived
        type: integer
        cite: {doc: "1", quote: what was spent}
        materializedFrom: {reads: [Charge.amount], cites: [{cite: {doc: "1", quote: what was spent}}]}
  Charge:
    context: Sales
    datasource: charges
    doc: "2"
    properties:
      amount: {class: canonical, type: integer, cite: {doc: "2", quote: has an amount}}
  Holder: {context: Cards, datasource: holders, doc: "3", properties: {}}
  Shop: {context: Cards, datasource: shops, doc: "4", properties: {}}
stateMachines:
  Card:
    doc: "6"
    initial: OPEN
    terminal: [CLOSED, LAPSED]
    transitions:
      - {from: OPEN, to: CLOSED, by: [CLOSE]}
      - {from: OPEN, to: LAPSED, by: [], out_of_scope: time passes}
linkTypes:
  - {id: charge_card, from: Charge, to: Card, cardinality: "N:1", via: card_id, doc: "2"}
  - {id: card_holder, from: Card, to: Holder, cardinality: "N:1", via: holder_id, doc: "1"}
  - {id: gift, from: Card, to: Shop, cardinality: "N:M", via: gift, table: gifts, doc: "1"}
derivedProperties:
  empty:
    of: Card
    doc: "1"
    doc_term: A Card is empty
    type: boolean
    expr: {eq: [{ref: self.balance}, {lit: 0}]}
    cite: {doc: "1", quote: empty at a balance of 0}
  busy: {of: Card, doc: "1", doc_term: what was spent, reads: [Card.spent]}
actionTypes:
  SPEND:
    doc: "5"
    doc_term: SPEND takes
    context: Sales
    permission:
      keys: ["card:spend"]
      cite: {doc: "10", quote: "`card:spend`"}
      conditional_keys: ["card:large"]
      conditional_cite: {doc: "10", quote: "over 100 also `card:large`"}
      conditional_when: {gt: [{ref: amount}, {lit: 100}]}
    parameters:
      card: {type: {ref: Card}, cite: {doc: "5", quote: takes card}}
      amount: {type: integer, cite: {doc: "5", quote: and amount}}
      channel: {type: enum, values: [WEB, TILL], cite: {doc: "5", quote: channel WEB or TILL}}
    conditions:
      - id: open
        expr: {eq: [{ref: card.state}, {lit: OPEN}]}
        cites: [{cite: {doc: "5", quote: a Card that is not OPEN}}]
        scenarios: [S1]
      - id: large
        expr: {gt: [{ref: amount}, {lit: 500}]}
        cites: [{cite: {doc: "5", quote: SPEND over 500}}, {cite: {doc: "1", quote: GOLD or PLAIN}}]
    decision:
      hitPolicy: first
      order: {cite: {doc: "5", quote: The first rule that matches decides}}
      rows:
        - {when: {fails: open}, result: DECLINED, cites: [{cite: {doc: "5", quote: not OPEN is DECLINED}}]}
        - when: {passes: large}
          result: REFERRED
          next: {actions: [CLOSE]}
          cites: [{cite: {doc: "5", quote: over 500 is REFERRED}}]
      otherwise: {result: DONE, cites: [{cite: {doc: "5", quote: Otherwise it is DONE}}]}
    creates: [Charge]
    edits: [Card.balance, Card.spent]
    crossContext: {via: transaction, cite: {doc: "5", quote: in one transaction}}
    link_effects:
      charge_card: {effect: points at the card, cite: {doc: "2", quote: card_id}}
      card_holder: {none: kept}
      gift: {none: kept}
    emits: [card.spent]
    evidence: spend
  CLOSE:
    doc: "5"
    doc_term: CLOSE ends a card
    context: Cards
    permission: {keys: ["card:close"], cite: {doc: "10", quote: "`card:close`"}}
    conditions: []
    edits: [Card.state]
    link_effects: {charge_card: {none: kept}, card_holder: {none: kept}, gift: {none: kept}}
    emits: [card.closed]
knownSourceGaps: []
