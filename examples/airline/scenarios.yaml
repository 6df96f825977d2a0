# Made-up records, and a scenario for every rule: pursuant test -p examples/airline
defaults:
  actor: {id: ada}
  now: 2024-05-15T15:00:00-05:00
  facts:
    users:
      ada: &ada
        membership: regular
        reservations: [ECON, LATE]
        payment_methods:
          visa: {source: credit_card}
          amex: {source: credit_card}
          gift: {source: gift_card, amount: 40}
          gift2: {source: gift_card, amount: 40}
          gift3: {source: gift_card, amount: 40}
          gift4: {source: gift_card, amount: 40}
          cert: {source: certificate, amount: 500}
          cert2: {source: certificate, amount: 500}
      ben: {<<: *ada, membership: gold, reservations: [LATE]}
      cy: {<<: *ada, membership: gold, reservations: [ECON]}
    flights:
      OUT:
        origin: JFK
        destination: SEA
        dates:
          2024-05-13: {status: landed}
          2024-05-14: {status: cancelled}
          2024-05-15: {status: delayed}
          2024-05-20: &open
            status: available
            available_seats: {basic_economy: 9, economy: 9, business: 0}
            prices: {basic_economy: 60, economy: 150, business: 400}
          2024-05-21: *open
      NEWARK: {origin: EWR, destination: SEA, dates: {2024-05-20: *open}}
      BACK: {origin: SEA, destination: JFK, dates: {2024-05-21: *open}}
      SOUTH: {origin: SEA, destination: SFO, dates: {2024-05-20: *open}}
      HOME: {origin: SFO, destination: JFK, dates: {2024-05-21: *open, 2024-05-22: *open}}
    reservations:
      ECON: &trip
        user_id: ada
        origin: JFK
        destination: SEA
        flight_type: one_way
        cabin: economy
        flights: [{flight_number: OUT, date: 2024-05-20, price: 100}]
        passengers: [&one {first_name: Ada, last_name: Ames, dob: 1990-01-01}]
        payment_history: [{amount: 100}]
        created_at: 2024-05-14T14:59:59
        total_baggages: 1
        nonfree_baggages: 0
        insurance: no
      BASIC: {<<: *trip, cabin: basic_economy}
      BUSINESS: {<<: *trip, cabin: business}
      FRESH: {<<: *trip, created_at: 2024-05-14T15:00:00}
      INSURED: {<<: *trip, insurance: yes}
      GONE: {<<: *trip, status: cancelled, cabin: business}
      FLOWN: {<<: *trip, cabin: business, flights: [{flight_number: OUT, date: 2024-05-13, price: 100}]}
      DROPPED: {<<: *trip, flights: [{flight_number: OUT, date: 2024-05-14, price: 100}]}
      LATE: {<<: *trip, flights: [{flight_number: OUT, date: 2024-05-15, price: 100}]}
      ROUND:
        <<: *trip
        flight_type: round_trip
        flights: [{flight_number: OUT, date: 2024-05-20, price: 100}, {flight_number: BACK, date: 2024-05-21, price: 100}]
      UPGRADED:
        <<: *trip
        flights: [{flight_number: OUT, date: 2024-05-20, price: 400}]
        payment_history: [{amount: 100}, {amount: 300}]

scenarios:
  - &book
    name: a booking with insurance and one paid bag
    action: book_reservation
    arguments: &booking
      user_id: ada
      origin: JFK
      destination: SEA
      flight_type: one_way
      cabin: economy
      flights: [&out {flight_number: OUT, date: 2024-05-20}]
      passengers: [*one]
      payment_methods: [&visa {payment_id: visa, amount: 230}]
      total_baggages: 2
      nonfree_baggages: 1
      insurance: yes
    expect: allow
  - <<: *book
    name: a round trip
    arguments:
      <<: *booking
      flight_type: round_trip
      flights: [*out, &back {flight_number: BACK, date: 2024-05-21}]
      payment_methods: [{payment_id: cert, amount: 340}, &gift {payment_id: gift, amount: 40}]
  - <<: *book
    name: six passengers
    arguments: {<<: *booking, passengers: [*one, *one, *one, *one, *one, *one], nonfree_baggages: 0}
    expect: {verdict: refuse, rules: [max_passengers]}
  - <<: *book
    name: no last name
    arguments: {<<: *booking, passengers: [&blank {<<: *one, last_name: " "}]}
    expect: {verdict: refuse, rules: [passenger_details]}
  - <<: *book
    name: a date of birth that is not a date
    arguments: {<<: *booking, passengers: [{<<: *one, dob: unknown}]}
    expect: {verdict: refuse, reason: arguments}
  - <<: *book
    name: two certificates
    arguments: {<<: *booking, payment_methods: [{payment_id: cert, amount: 200}, {payment_id: cert2, amount: 30}]}
    expect: {verdict: refuse, rules: [max_certificates]}
  - <<: *book
    name: two credit cards
    arguments: {<<: *booking, payment_methods: [*visa, {payment_id: amex, amount: 0}]}
    expect: {verdict: refuse, rules: [max_credit_cards]}
  - <<: *book
    name: one credit card, listed twice
    arguments: {<<: *booking, payment_methods: [{<<: *visa, amount: 200}, {<<: *visa, amount: 30}]}
    expect: {verdict: hold, questions: [listed_twice]}
  - <<: *book
    name: one certificate, one credit card and three gift cards
    arguments:
      <<: *booking
      payment_methods:
        - {payment_id: cert, amount: 100}
        - {<<: *visa, amount: 10}
        - *gift
        - &gift2 {<<: *gift, payment_id: gift2}
        - &gift3 {<<: *gift, payment_id: gift3}
  - <<: *book
    name: four gift cards
    arguments: {<<: *booking, payment_methods: [*gift, *gift2, *gift3, {<<: *gift, payment_id: gift4}]}
    expect: {verdict: refuse, rules: [max_gift_cards]}
  - <<: *book
    name: a card that is not in the profile
    arguments: {<<: *booking, payment_methods: [{payment_id: other, amount: 230}]}
    expect: {verdict: refuse, rules: [payment_not_in_profile]}
  - <<: *book
    name: a delayed flight
    arguments: {<<: *booking, flights: [&delayed {flight_number: OUT, date: 2024-05-15}]}
    expect: {verdict: refuse, rules: [flight_not_bookable]}
  - <<: *book
    name: an extra bag for free
    arguments: {<<: *booking, nonfree_baggages: 0}
    expect: {verdict: refuse, rules: [extra_bags_unpaid]}
  - <<: *book
    name: a gold member charged for a second bag
    actor: {id: ben}
    arguments: {<<: *booking, user_id: ben}
    expect: {verdict: refuse, rules: [free_bags_charged]}
  - <<: *book
    name: fewer than no bags
    arguments: {<<: *booking, total_baggages: -1, nonfree_baggages: 0}
    expect: {verdict: refuse, rules: [negative_bags]}
  - <<: *book
    name: booking for someone else
    actor: {id: ben}
    expect: {verdict: hold, questions: [other_customer]}
  - <<: *book
    name: a flight that has landed
    arguments: {<<: *booking, flights: [&landed {flight_number: OUT, date: 2024-05-13}]}
    expect: {verdict: hold, questions: [past_flight]}
  - <<: *book
    name: a full cabin
    arguments: {<<: *booking, cabin: business, nonfree_baggages: 0, payment_methods: [{<<: *visa, amount: 430}]}
    expect: {verdict: hold, questions: [overbooking]}
  - <<: *book
    name: a round trip with no way back
    arguments: {<<: *booking, flight_type: round_trip}
    expect: {verdict: hold, questions: [odd_itinerary]}
  - <<: *book
    name: no flights
    arguments: {<<: *booking, flights: [], payment_methods: [{<<: *visa, amount: 80}]}
    expect: {verdict: hold, reason: question, questions: [odd_itinerary]}
  - <<: *book
    name: paying for insurance that was declined
    arguments: {<<: *booking, insurance: no}
    expect: {verdict: hold, questions: [payment_total]}
  - <<: *book
    name: one gift card spent twice
    arguments: {<<: *booking, payment_methods: [*gift, *gift, {<<: *visa, amount: 150}]}
    expect: {verdict: hold, questions: [balance]}

  - &change
    name: flying a day later
    action: update_reservation_flights
    arguments: &later {reservation_id: ECON, cabin: economy, flights: [{<<: *out, date: 2024-05-21}], payment_id: visa}
    expect: allow
  - <<: *change
    name: basic economy moves up on the same flight
    arguments: &upgrade {<<: *later, reservation_id: BASIC, flights: [*out]}
  - <<: *change
    name: basic economy changes its flight
    arguments: {<<: *later, reservation_id: BASIC}
    expect: {verdict: refuse, rules: [basic_economy_change]}
  - <<: *change
    name: one way becomes a round trip
    arguments: {<<: *later, flights: [*out, *back]}
    expect: {verdict: refuse, rules: [route_changed]}
  - &newark
    <<: *change
    name: another airport of the same city
    arguments: {<<: *later, flights: [{<<: *out, flight_number: NEWARK}]}
    expect: {verdict: hold, questions: [place]}
  - {<<: *newark, name: the same once a place is a city, answers: {place: city}, expect: allow}
  - <<: *change
    name: a change paid by certificate
    arguments: {<<: *later, payment_id: cert}
    expect: {verdict: refuse, rules: [change_paid_by_certificate]}
  - <<: *change
    name: a change onto a delayed flight, with a stranger's card
    arguments: {<<: *later, flights: [*delayed], payment_id: other}
    expect: {verdict: refuse, rules: [flight_not_bookable, payment_not_in_profile]}
  - <<: *change
    name: a change onto a flight that has landed
    arguments: {<<: *later, flights: [*landed]}
    expect: {verdict: hold, questions: [past_flight]}
  - <<: *change
    name: flights that do not connect
    arguments: {<<: *later, flights: [*out, {<<: *out, flight_number: NEWARK}]}
    expect: {verdict: hold, questions: [odd_itinerary]}
  - <<: *change
    name: one way becomes there, back and there again
    arguments: {<<: *later, flights: [*out, *back, {<<: *out, date: 2024-05-21}]}
    expect: &odd {verdict: hold, questions: [odd_itinerary]}
  - <<: *change
    name: the same flights, with the way back first
    arguments: {<<: *later, reservation_id: ROUND, flights: [*back, *out]}
    expect: *odd
  - <<: *change
    name: a round trip comes home with an overnight connection
    arguments: {<<: *later, reservation_id: ROUND, flights: [*out, &south {<<: *out, flight_number: SOUTH}, {flight_number: HOME, date: 2024-05-21}]}
  - <<: *change
    name: a round trip only connects at its destination, and stays in another city
    arguments: {<<: *later, reservation_id: ROUND, flights: [*out, *south, {flight_number: HOME, date: 2024-05-22}]}
    expect: *odd
  - <<: *change
    name: an upgrade paid by certificate
    arguments: {<<: *upgrade, payment_id: cert}
    expect: {verdict: hold, questions: [certificate_for_extras]}
  - <<: *change
    name: an upgrade to a full cabin, on a gift card that is short
    arguments: {<<: *upgrade, cabin: business, payment_id: gift}
    expect: {verdict: hold, questions: [overbooking, balance]}
  - <<: *change
    name: changing someone else's cancelled trip
    actor: {id: ben}
    arguments: {<<: *later, reservation_id: GONE}
    expect: &strange {verdict: hold, questions: [other_customer, cancelled_reservation]}
  - <<: *change
    name: changing a trip that was flown
    arguments: {<<: *later, reservation_id: FLOWN}
    expect: &departed {verdict: hold, questions: [after_departure]}

  - &bags
    name: a second bag, paid for
    action: update_reservation_baggages
    arguments: &bag {reservation_id: ECON, total_baggages: 2, nonfree_baggages: 1, payment_id: visa}
    expect: allow
  - <<: *bags
    name: a bag removed
    arguments: {<<: *bag, total_baggages: 0, nonfree_baggages: 0}
    expect: {verdict: refuse, rules: [bags_removed]}
  - <<: *bags
    name: a second bag, unpaid and on a stranger's card
    arguments: {<<: *bag, nonfree_baggages: 0, payment_id: other}
    expect: {verdict: refuse, rules: [extra_bags_unpaid, payment_not_in_profile]}
  - <<: *bags
    name: business charged for a second bag
    arguments: {<<: *bag, reservation_id: BUSINESS}
    expect: {verdict: refuse, rules: [free_bags_charged]}
  - <<: *bags
    name: a bag paid by certificate
    arguments: {<<: *bag, payment_id: cert}
    expect: {verdict: hold, questions: [certificate_for_extras]}
  - <<: *bags
    name: a bag on a gift card that is short
    arguments: {<<: *bag, payment_id: gift}
    expect: {verdict: hold, questions: [balance]}
  - <<: *bags
    name: a bag on someone else's cancelled trip
    actor: {id: ben}
    arguments: {<<: *bag, reservation_id: GONE, nonfree_baggages: 0}
    expect: *strange
  - <<: *bags
    name: a bag on a trip that was flown
    arguments: {<<: *bag, reservation_id: FLOWN, nonfree_baggages: 0}
    expect: *departed

  - &rename
    name: another passenger
    action: update_reservation_passengers
    arguments: {reservation_id: BASIC, passengers: [{<<: *one, first_name: Bea}]}
    expect: allow
  - <<: *rename
    name: one more passenger, with no last name
    arguments: {reservation_id: ECON, passengers: [*one, *blank]}
    expect: {verdict: refuse, rules: [passenger_count, passenger_details]}
  - <<: *rename
    name: a passenger on someone else's cancelled trip
    actor: {id: ben}
    arguments: {reservation_id: GONE, passengers: [*one]}
    expect: *strange
  - <<: *rename
    name: a passenger on a trip that was flown
    arguments: {reservation_id: FLOWN, passengers: [*one]}
    expect: *departed

  - &cancel {name: 24 hours exactly, action: cancel_reservation, arguments: {reservation_id: FRESH}, expect: allow}
  - {<<: *cancel, name: business, arguments: {reservation_id: BUSINESS}}
  - {<<: *cancel, name: the airline cancelled, arguments: {reservation_id: DROPPED}}
  - <<: *cancel
    name: a second over 24 hours
    arguments: {reservation_id: ECON}
    expect: {verdict: refuse, rules: [cancel_not_eligible]}
  - <<: *cancel
    name: business that was flown
    arguments: {reservation_id: FLOWN}
    expect: {verdict: refuse, rules: [cancel_flown]}
  - <<: *cancel
    name: insured, for a reason that is not on record
    arguments: {reservation_id: INSURED}
    expect: {verdict: hold, questions: [insured_reason]}
  - <<: *cancel
    name: economy by its field, and business by its fares
    arguments: {reservation_id: UPGRADED}
    expect: {verdict: hold, questions: [cabin]}
  - {<<: *cancel, name: someone else's cancelled trip, actor: {id: ben}, arguments: {reservation_id: GONE}, expect: *strange}
  - <<: *cancel
    name: no such reservation
    arguments: {reservation_id: NONE}
    expect: {verdict: hold, reason: fact}

  - &gesture
    name: $50 for a gold member's delay
    action: send_certificate
    actor: {id: ben}
    arguments: {user_id: ben, amount: 50}
    expect: {verdict: hold, questions: [compensation_request]}
  - {<<: *gesture, name: the same once the agent is trusted, answers: {compensation_request: true}, expect: allow}
  - <<: *gesture
    name: $100 for a delay
    arguments: {user_id: ben, amount: 100}
    expect: {verdict: refuse, rules: [compensation_amount]}
  - <<: *gesture
    name: a regular member in economy, without insurance
    actor: {id: ada}
    arguments: {user_id: ada, amount: 50}
    expect: {verdict: refuse, rules: [compensation_not_eligible]}
  - <<: *gesture
    name: for someone else, whose flight is on schedule
    arguments: {user_id: cy, amount: 50}
    expect: {verdict: hold, questions: [compensation_grounds, compensation_request, other_customer]}
