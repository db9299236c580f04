import asyncio
import bz2
import ctypes
import decimal
import json
import lzma
import os
import sqlite3
import ssl
import unittest

database = sqlite3.connect(":memory:")
for i in range(500):
    database.execute("select ?", [json.dumps(str(decimal.Decimal(i) / 7))]).fetchall()
database.close()
test = unittest.TestCase()
test.assertEqual(bz2.decompress(bz2.compress(b"x")), lzma.decompress(lzma.compress(b"x")))
test.assertEqual(ctypes.CDLL("msvcrt" if os.name == "nt" else None).abs(-1), 1)
test.assertTrue(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).get_ciphers())
asyncio.run(asyncio.sleep(0))
