"""Getting a reply from an OpenAI-compatible server.

``sampler`` is the entry. It decides how long a reply may be, has ``dialect`` spell the request, and
tries again where the answer teaches it something: a refused parameter, a smaller window, or a
model that needs room to think (``thinking``). ``delivery`` charges each request exactly once,
``client`` carries it over HTTP, and ``answers`` says what came back.

What is known before any request is in ``endpoint`` (the address and key), ``providers`` (the
hosted ones) and ``traits`` (what a server says of itself).
"""
