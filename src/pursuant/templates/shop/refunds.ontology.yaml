# The shop as an Avouch ontology. Every claim quotes policy.md or faq.md. What they leave open is
# under knownSourceGaps, and pursuant.yaml says how an answer fills each gap.
formatVersion: 1

contexts:
  Sales: What customers bought
  Service: What customers ask for, and what we tell them
  Billing: What we give back

infrastructureStores: [payouts]
permission_rows_not_commands: []

dispositions:
  REJECTED:
    class: rejected
    cite: {doc: policy#outcomes, quote: "REJECTED | the step does not apply, and nothing changes"}
  REQUEST_APPROVED:
    class: applied
    cite: {doc: policy#outcomes, quote: "REQUEST_APPROVED | a refund is owed"}
  REQUEST_DENIED:
    class: applied
    cite: {doc: policy#outcomes, quote: "REQUEST_DENIED | the request is closed, and nothing is owed"}
  MANAGER_REVIEW:
    class: pending
    cite: {doc: policy#outcomes, quote: "MANAGER_REVIEW | the request waits for a ruling on an exception"}
  REFUND_PAID:
    class: applied
    cite: {doc: policy#outcomes, quote: "REFUND_PAID | the refund has been issued"}

objectTypes:
  Purchase:
    context: Sales
    datasource: purchases
    doc: policy#orders
    properties:
      purchased_at:
        class: canonical
        type: timestamp
        cite: {doc: policy#deadline, quote: "from the day the order was placed"}
  RefundRequest:
    context: Service
    datasource: refund_requests
    doc: policy#asking
    properties:
      status:
        class: canonical
        type: enum
        cite: {doc: policy#asking, quote: "The status of a request is SUBMITTED, NEEDS_REVIEW, APPROVED, DENIED or PAID."}
      reason:
        class: canonical
        type: enum
        cite: {doc: policy#asking, quote: "gives a reason"}
      submitted_at:
        class: canonical
        type: timestamp
        cite: {doc: policy#deadline, quote: "to the day the request was sent"}
  Refund:
    context: Billing
    datasource: refunds
    doc: policy#paying
    properties:
      amount:
        class: canonical
        type: integer
        cite: {doc: policy#paying, quote: "The amount is the price of the order, and never its shipping."}
      method:
        class: canonical
        type: enum
        cite: {doc: policy#paying, quote: "the method, which is ORIGINAL_METHOD or STORE_CREDIT"}
  StoreCredit:
    context: Billing
    datasource: store_credits
    doc: faq#credit
    properties:
      balance:
        class: canonical
        type: integer
        cite: {doc: faq#credit, quote: "Your credit has a balance that you can put towards future orders."}

stateMachines:
  RefundRequest:
    doc: policy#asking
    property: status
    initial: SUBMITTED
    terminal: [DENIED, PAID]
    transitions:
      - {from: SUBMITTED, to: DENIED, by: [REVIEW_REQUEST]}
      - {from: SUBMITTED, to: NEEDS_REVIEW, by: [REVIEW_REQUEST]}
      - {from: SUBMITTED, to: APPROVED, by: [REVIEW_REQUEST]}
      - {from: NEEDS_REVIEW, to: DENIED, by: [DENY_EXCEPTION]}
      - {from: NEEDS_REVIEW, to: APPROVED, by: [GRANT_EXCEPTION]}
      - {from: APPROVED, to: PAID, by: [ISSUE_REFUND]}

linkTypes:
  - {id: request_purchase, from: RefundRequest, to: Purchase, cardinality: "N:1", via: purchase_id, doc: policy#asking}
  - {id: refund_request, from: Refund, to: RefundRequest, cardinality: "1:1", via: request_id, doc: policy#paying}
  - {id: refund_store_credit, from: Refund, to: StoreCredit, cardinality: "N:1", via: store_credit_id, doc: faq#credit}

actionTypes:
  SUBMIT_REQUEST:
    context: Service
    doc: policy#asking
    doc_term: send in a request
    permission:
      none: The form is open to all
      cite: {doc: policy#asking, quote: "Anyone may send in a request."}
    parameters:
      purchase_id:
        type: {ref: Purchase}
        cite: &names_order {doc: policy#asking, quote: "A request names one order by its purchase_id"}
      reason:
        type: enum
        values: [DAMAGED, WRONG_ITEM, NOT_AS_DESCRIBED, CHANGED_MIND, OTHER]
        cite: {doc: policy#asking, quote: "gives a reason: DAMAGED, WRONG_ITEM, NOT_AS_DESCRIBED, CHANGED_MIND or OTHER"}
    conditions: []
    creates: [RefundRequest]
    edits: []
    link_effects:
      request_purchase: {effect: The request is tied to its order, cite: *names_order}
      refund_request: {none: Nothing has been paid}
    emits: []
    evidence: SUBMIT_REQUEST

  REVIEW_REQUEST:
    context: Service
    doc: policy#reviewing
    doc_term: Reviewing
    permission:
      keys: ["refunds:review"]
      cite: {doc: policy#reviewing, quote: "Reviewing takes the key refunds:review."}
    parameters:
      request_id:
        type: {ref: RefundRequest}
        cite: {doc: policy#reviewing, quote: "The reviewer gives the request_id"}
    conditions:
      - id: request_submitted
        expr: {eq: [{ref: request_id.status}, {lit: SUBMITTED}]}
        cites:
          - cite: &answered {doc: policy#reviewing, quote: "A request that is no longer SUBMITTED is REJECTED."}
      - id: order_refunded
        expr: &order_refunded
          exists:
            as: order
            in: {nav: {from: {ref: request_id}, link: request_purchase, dir: forward}}
            where:
              exists:
                as: other
                in: {nav: {from: {ref: order}, link: request_purchase, dir: reverse}}
                where: {and: [{isNotNull: [{ref: other.status}]}, {eq: [{ref: other.status}, {lit: PAID}]}]}
        cites:
          - cite: &second {doc: policy#reviewing, quote: "If a request for the same order is PAID, the result is REQUEST_DENIED."}
      - id: within_window
        unspecified: The two documents give different deadlines
        reads: [Purchase.purchased_at, RefundRequest.submitted_at]
        cites:
          - cite: {doc: policy#deadline, quote: "A customer has 30 days to ask for a refund."}
          - cite: {doc: faq#when, quote: "Let us know within 14 days of ordering."}
      - id: item_returned
        unspecified: Nothing says when an item counts as back
        reads: []
        reads_unspecified: No record is named as the proof
        cites:
          - cite: {doc: policy#sending-the-item-back, quote: "No money goes out until the item has come back to us."}
    decision:
      hitPolicy: first
      order:
        cite: {doc: policy#reviewing, quote: "the first of these that applies settles it"}
      rows:
        - when: {fails: request_submitted}
          result: REJECTED
          cites: [{cite: *answered}]
        - when: {passes: order_refunded}
          result: REQUEST_DENIED
          cites: [{cite: *second}]
        - when: {fails: within_window}
          result: REQUEST_DENIED
          cites:
            - cite: {doc: policy#reviewing, quote: "A request sent after the deadline gets REQUEST_DENIED."}
        - when: {fails: item_returned}
          result: MANAGER_REVIEW
          cites:
            - cite: {doc: policy#reviewing, quote: "While the item is still out, the result is MANAGER_REVIEW."}
          next: {actions: [GRANT_EXCEPTION, DENY_EXCEPTION]}
      otherwise:
        result: REQUEST_APPROVED
        cites:
          - cite: {doc: policy#reviewing, quote: "Any other request gets REQUEST_APPROVED."}
    edits: [RefundRequest.status]
    link_effects: &status_only
      request_purchase: {none: Only the status changes}
      refund_request: {none: Only the status changes}
    emits: []
    evidence: REVIEW_REQUEST

  GRANT_EXCEPTION:
    context: Service
    doc: policy#exceptions
    doc_term: Granting the exception
    permission: unknown
    parameters: &ruling_parameters
      request_id:
        type: {ref: RefundRequest}
        cite: {doc: policy#exceptions, quote: "Whoever rules on an exception gives the request_id."}
    conditions: &ruling_conditions
      - id: request_in_review
        expr: {eq: [{ref: request_id.status}, {lit: NEEDS_REVIEW}]}
        cites:
          - cite: &not_referred {doc: policy#exceptions, quote: "Unless the request is in NEEDS_REVIEW, the ruling is REJECTED."}
    decision:
      hitPolicy: first
      rows: &ruling_rows
        - when: {fails: request_in_review}
          result: REJECTED
          cites: [{cite: *not_referred}]
      otherwise:
        result: REQUEST_APPROVED
        cites:
          - cite: {doc: policy#exceptions, quote: "Granting the exception gives REQUEST_APPROVED."}
    edits: [RefundRequest.status]
    link_effects: *status_only
    emits: []
    evidence: GRANT_EXCEPTION

  DENY_EXCEPTION:
    context: Service
    doc: policy#exceptions
    doc_term: Denying the exception
    permission: unknown
    parameters: *ruling_parameters
    conditions: *ruling_conditions
    decision:
      hitPolicy: first
      rows: *ruling_rows
      otherwise:
        result: REQUEST_DENIED
        cites:
          - cite: {doc: policy#exceptions, quote: "Denying the exception gives REQUEST_DENIED."}
    edits: [RefundRequest.status]
    link_effects: *status_only
    emits: []
    evidence: DENY_EXCEPTION

  ISSUE_REFUND:
    context: Billing
    doc: policy#paying
    doc_term: Paying
    permission:
      keys: ["refunds:pay"]
      cite: {doc: policy#paying, quote: "Paying takes the key refunds:pay."}
    parameters:
      request_id:
        type: {ref: RefundRequest}
        cite: {doc: policy#paying, quote: "The payer gives the request_id"}
      method:
        type: enum
        values: [ORIGINAL_METHOD, STORE_CREDIT]
        cite: {doc: policy#paying, quote: "the method, which is ORIGINAL_METHOD or STORE_CREDIT"}
    conditions:
      - id: request_approved
        expr: {eq: [{ref: request_id.status}, {lit: APPROVED}]}
        cites:
          - cite: &unapproved {doc: policy#paying, quote: "Payment of a request that is not APPROVED is REJECTED."}
      - id: order_refunded
        expr: *order_refunded
        cites:
          - cite: &once {doc: policy#paying, quote: "An order is refunded once: when one of its requests is PAID, payment of another is REJECTED."}
    decision:
      hitPolicy: first
      order:
        cite: {doc: policy#paying, quote: "We look first at the request, then at its order."}
      rows:
        - when: {fails: request_approved}
          result: REJECTED
          cites: [{cite: *unapproved}]
        - when: {passes: order_refunded}
          result: REJECTED
          cites: [{cite: *once}]
      otherwise:
        result: REFUND_PAID
        cites:
          - cite: {doc: policy#paying, quote: "Any other payment ends in REFUND_PAID."}
    # The most that it may do. Which of the two happens to store credit is gap G4.
    creates: [Refund, StoreCredit]
    edits: [RefundRequest.status, StoreCredit.balance]
    crossContext:
      via: same_transaction
      cite: {doc: policy#paying, quote: "which becomes PAID in the same transaction"}
    link_effects:
      request_purchase: {none: The request stays with its order}
      refund_request:
        effect: The refund is tied to its request
        cite: {doc: policy#paying, quote: "A refund belongs to a single request"}
      refund_store_credit:
        unspecified: It may add to the customer's credit, or start another
        cite: {doc: faq#credit, quote: "we can give you store credit rather than money"}
    emits: [RefundPaid]
    evidence: ISSUE_REFUND

knownSourceGaps:
  - id: G1
    rule: R12
    kind: condition_unspecified
    keys: ["REVIEW_REQUEST:within_window", "REVIEW_REQUEST:item_returned"]
    doc_line: policy#deadline; faq#when
    conflict: The deadline is 30 days in one document and 14 in the other
    proposed: Choose a deadline, and correct the document that disagrees
  - id: G2
    rule: R4
    kind: precondition_reads_unspecified
    keys: ["REVIEW_REQUEST:item_returned"]
    doc_line: policy#sending-the-item-back
    conflict: The item must be back, and no record is named that proves it
    proposed: Choose the record that counts
  - id: G3
    rule: R10
    kind: permission_unknown
    keys: [GRANT_EXCEPTION, DENY_EXCEPTION]
    doc_line: policy#exceptions
    conflict: Exceptions exist, and nobody is given the right to rule on them
    proposed: Choose the permission key
  - id: G4
    rule: R6
    kind: effect_unspecified
    keys: ["ISSUE_REFUND:refund_store_credit"]
    doc_line: faq#credit
    conflict: A second refund in store credit may join the first, or stand beside it
    proposed: Choose one balance for each customer, or one credit for each refund
