_target_: fedcarbon.drivers.regressors.stirpat.Growth
title: STIRPAT on yearly changes
holds_rows: true
default_rows: 2000
as_default: {block: 3}  # no error is that of one row
extrapolates: true
raw: true
