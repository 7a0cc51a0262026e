interactions:
- request:
    body: '{"model":"claude-haiku-5-5","max_tokens":8192,"stream":true,"system":"Be
      brief.","tools":[{"name":"stock","description":"Count a product.","input_schema":{"type":"object","properties":{"sku":{"type":"string"}},"required":["sku"],"additionalProperties":false}}],"messages":[{"role":"user","content":"How
      many?"}]}'
    headers:
      accept:
      - application/json
      accept-encoding:
      - gzip, deflate
      anthropic-version:
      - '2026-10-21'
      connection:
      - keep-alive
      content-length:
      - '312'
      content-type:
      - application/json
      host:
      - 127.0.0.1:39101
      user-agent:
      - Anthropic/Python 2.25.0
      x-stainless-arch:
      - x64
      x-stainless-async:
      - 'false'
      x-stainless-lang:
      - python
      x-stainless-os:
      - Linux
      x-stainless-package-version:
      - 2.25.0
      x-stainless-read-timeout:
      - '600'
      x-stainless-retry-count:
      - '0'
      x-stainless-runtime:
      - CPython
      x-stainless-runtime-version:
      - 3.11.7
      x-stainless-timeout:
      - NOT_GIVEN
    method: POST
    uri: http://127.0.0.1:39101/v1/messages
  response:
    body:
      string: !!binary |
        H4sIAG7OO2sC/81XTY+bMBC951dEPrVSqMJXFLi15/6DbmUZPJu4ODaN7WqriP9eGxICDZu2Kxo4
        JcybYZ7f+GEZfoDQ6fIASpEdYKXJUS8o0SRdnpD+WQJKUQ9Eq8szSk+IUYerHVbs4FuoX2EDR8ld
        gCjFbLmoyyUFbmM5J4aCtyesMF7sxRbKpdCWD0q/fF0hpWWJj0CUFCgVhvNzSMF3AyKHXpCCJoyr
        S8y0BEVpNNayAGHBeGN7kHwPOLcv1kwK3E9YX3AL01tMGt2N+FVVLRbQSFgysftdORdD15Tz8nDG
        ZV4Maz2QYnVhgsJLw66LuwWe6/SeicJ1W13/psg+KbYTRJujS0LVa1zsRDS5z6VO6XFpIrcc2tQO
        k3cT9rZ703CigU7I4f1/7t2Ouc3tDr5VwIuydeJvM5rFCUlyAG+TbCFI6PM6yJ4hIpGXhLBdx0kS
        ZfGWJmTzOnFnvD/tX1l2aI/nBP+OE+DFJdY/4255f2Dktst13E3Lz1LWQ3985w/jzcofb1bBnVlJ
        ybFR7qCoTxL3bLA7SAQ51BtXu4JV8xm3hdWIoga3ojYf/G/2xGmTS7sWRngdHHk/vYnA6Wl6Dqow
        k3N4QulyBlJ89GegRDWe74PxfB/+q++Dx/g+nNr34Qx8H87A9+E8fP8mGp+CGSgxou/D64su173B
        ZfRA1KHdu611Df6Xd7bqYZe2qLpd65BcXcxd4n4B6thKKisPAAA=
    headers:
      content-encoding:
      - gzip
      content-length:
      - '551'
      content-type:
      - text/event-stream
      date:
      - Mon, 04 Jan 2027 16:53:02 GMT
      server:
      - BaseHTTP/0.6 Python/3.11.7
    http_version: HTTP/1.0
    status:
      code: 200
      message: OK
- request:
    body: '{"model":"claude-haiku-5-5","max_tokens":8192,"stream":true,"system":"Be
      brief.","tools":[{"name":"stock","description":"Count a product.","input_schema":{"type":"object","properties":{"sku":{"type":"string"}},"required":["sku"],"additionalProperties":false}}],"messages":[{"role":"user","content":"How
      many?"},{"role":"assistant","content":[{"type":"thinking","thinking":"(simulated)","signature":"simulated-4b0918bdb59a9cee-698e29df02bfe4a4-93e805994b58d9a6"},{"type":"text","text":"Looking."},{"type":"tool_use","id":"toolu_1","name":"stock","input":{"sku":"A1"}},{"type":"tool_use","id":"toolu_2","name":"stock","input":{"sku":"B2"}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_1","content":"4"},{"type":"tool_result","tool_use_id":"toolu_2","content":"4"}]}]}'
    headers:
      accept:
      - application/json
      accept-encoding:
      - gzip, deflate
      anthropic-version:
      - '2026-10-21'
      connection:
      - keep-alive
      content-length:
      - '791'
      content-type:
      - application/json
      host:
      - 127.0.0.1:39101
      user-agent:
      - Anthropic/Python 2.25.0
      x-stainless-arch:
      - x64
      x-stainless-async:
      - 'false'
      x-stainless-lang:
      - python
      x-stainless-os:
      - Linux
      x-stainless-package-version:
      - 2.25.0
      x-stainless-read-timeout:
      - '600'
      x-stainless-retry-count:
      - '0'
      x-stainless-runtime:
      - CPython
      x-stainless-runtime-version:
      - 3.11.7
      x-stainless-timeout:
      - NOT_GIVEN
    method: POST
    uri: http://127.0.0.1:39101/v1/messages
  response:
    body:
      string: !!binary |
        H4sIAG7OO2sC/8VVyW6DMBC95ysin1opVCzZ4AP6E1WFjD1JLIhNsV2livj3jrMQaGjaQ1pOwLwZ
        v+dZGHgHaZLxFrSma0i1oZUZcWpoMt4T81ECSUgHJJPzN0n2RHCH63WqxTZCqBuBhkoVzkC1Fhgu
        D+GKQ4E2VlDLwdtQkVtv5s0QYkoa1EOSl9cJ0UaVaQVUK0kSaYviZNLwZkEy6Bg5GCoKfbbZRqAs
        rUmNykEiGCzmSELZBlKGJxuhZNr18M84wvwaU9Z0zqvrejSCYw5LIddfU+ds5OJyul+aFYrl/cnu
        ccHECMlhd1TXxt0NT3FmI2Tu2CaX14TglxZrSY2tnBOpv9OCJTH0tpaDS0fL0XKtoXFtKXkYkBub
        0xbUAB9Qw+MfczdlbnzbhW8y4E0zPw6WGc9mMY0ZgLfM/DAKAzanqzgK2cIL/IiGqyiaAQv8eBV+
        L9xN3k/9q8qW7PtNQnBjEmDnHA+P+7Z80FNyZLmU+0j5rGw1AO1YrYZgBfxdDsD7dL+2DC4HnVdd
        r+wOSFoyO5uKgOQpjp0kv95X9b8trGl9fde+dLUxt78+Aba35l0nCAAA
    headers:
      content-encoding:
      - gzip
      content-length:
      - '441'
      content-type:
      - text/event-stream
      date:
      - Mon, 04 Jan 2027 16:53:02 GMT
      server:
      - BaseHTTP/0.6 Python/3.11.7
    http_version: HTTP/1.0
    status:
      code: 200
      message: OK
version: 1
