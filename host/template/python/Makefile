COMPONENTIZE = componentize-py --quiet --wit-path wit --world getter-with-http
WIT = $(wildcard wit/*.wit wit/deps/*.wit)

NAME.wasm: $(wildcard *.py) $(WIT)
	$(COMPONENTIZE) componentize --output $@ app

bindings: $(WIT)
	rm -rf $@
	$(COMPONENTIZE) bindings $@

.PHONY: test
test: bindings
	PYTHONPATH=bindings python3 -m unittest
