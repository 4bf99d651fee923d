"""`--model caller`: whoever called aeval plays the model, through `aeval next` and `aeval reply`."""
