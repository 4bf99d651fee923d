"""Cases that were written for Vally or for `claude plugin eval`, read where and as they are."""
