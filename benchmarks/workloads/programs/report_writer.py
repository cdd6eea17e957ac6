"""Totals invoices with Decimal and Fraction, and writes CSV and JSON. Libraries do the work: there is no gain."""

import csv
import io
import json
from decimal import Decimal
from fractions import Fraction

out = io.StringIO()
writer = csv.writer(out)
total, share = Decimal(0), Fraction(0)
for number in range(150_000):
    price = Decimal(number % 997) / Decimal(100)
    tax = (price * Decimal("0.19")).quantize(Decimal("0.01"))
    total += price + tax
    share += Fraction(number % 7, 12)
    writer.writerow([number, price, tax, json.dumps({"id": number, "paid": number % 3 == 0})])
print(total, share, len(out.getvalue()))
