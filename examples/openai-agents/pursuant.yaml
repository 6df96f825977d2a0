version: 1
sources:
  policy: policy.md

actions:
  grant_credit:
    args: {customer_id: text, amount: number}
    rules:
      not_positive:
        refuse: args.amount <= 0
        cite: {doc: policy#credits, quote: "A credit is always more than zero."}
      too_much:
        refuse: args.amount > 200
        cite: {doc: policy#credits, quote: "We never give more than $200 of credit at once."}
      needs_a_lead:
        approval: args.amount > 50
        by: credits:approve
        cite: {doc: policy#credits, quote: "A lead approves any credit above $50."}
    otherwise: allow
