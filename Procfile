web: gatepost serve --host 0.0.0.0 --require-state
