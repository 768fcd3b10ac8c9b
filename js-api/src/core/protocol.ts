// The numbers of runtime/protocol, which says what each means.

export const Kind = {
  Closed: 0,
  Throw: 1,
  Request: 2,
  Response: 3,
  Call: 4,
  Return: 5,
  Data: 6,
  End: 7,
  Credit: 8,
  Connect: 9,
  SocketText: 10,
  SocketBinary: 11,
  SocketClose: 12,
  SocketError: 13,
} as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

export const FailureFlag = { Remote: 1, Retryable: 2, Overloaded: 4, ObjectReset: 8 } as const;

export const STREAM_WINDOW_BYTES = 256 * 1024;

/** Bytes are copied when sent. Received ones own their whole buffer. */
export type Payload = undefined | string | Uint8Array;
