"""Work for the interpreter and for several of its modules."""

import decimal
import json
import re
import sqlite3
import zlib


def fibonacci(number):
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


for _ in range(4):
    fibonacci(27)
    text = json.dumps([{"number": number, "text": str(number) * 5} for number in range(30000)])
    re.findall(r'\d+"', text)
    zlib.compress(text.encode())
    sum(decimal.Decimal(number) / 7 for number in range(50000))
    database = sqlite3.connect(":memory:")
    database.execute("create table numbers(number)")
    database.executemany("insert into numbers values(?)", ((number,) for number in range(30000)))
