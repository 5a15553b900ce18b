"""ARIMA-GARCH and regression features at each site, a shared LSTM with attention, and an XGBoost head."""
