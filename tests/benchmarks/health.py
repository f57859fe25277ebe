"""Asks a health check 20 times a second, and prints each answer's time in ms.

It is a process of its own, so that the time spent on writing a big page does not pass for the collector's.
"""

import http.client
import sys
import time


def poll(port):
    connection, listens = http.client.HTTPConnection("127.0.0.1", port), False
    while True:
        asked = time.monotonic()
        try:
            connection.request("GET", "/")
            response = connection.getresponse()
            response.read()
        except OSError:
            connection.close()
            healthy = False
        else:
            healthy = response.status == 200
        if listens := listens or healthy:
            print((time.monotonic() - asked) * 1000 if healthy else "inf", flush=True)
        time.sleep(0.05)


if __name__ == "__main__":
    poll(int(sys.argv[1]))
