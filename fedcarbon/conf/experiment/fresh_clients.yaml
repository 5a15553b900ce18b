title: Sites that took no part in training
purpose: >-
  A quarter of the sites at a time are held out. They add nothing to the shared model, and are scored with it and their
  own local fit (fresh), against the same sites as members (member) and on their own (local).
cells:
  fresh: {}
  member: {holdout: []}
cases:
  regions:
    dataset: global
    # The other six regions overlap these, and would let a held-out site's data in.
    sites: [Brazil, China, EU27 & UK, India, Japan, ROW, Russia, United States]
    folds: 4
  provinces: {dataset: china, folds: 4}
  other: {folds: 4}
