"""The default model: ARIMA-GARCH and regressions at each site, a shared LSTM with attention, and an XGBoost head.

Start with `model.py` (its settings), `stages.py` (what sites share) and `learner.py` (a site's work in each stage).
"""
