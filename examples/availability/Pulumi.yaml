name: availability
description: Ask the account for its roles, quotas and stock in every preview
runtime: python
