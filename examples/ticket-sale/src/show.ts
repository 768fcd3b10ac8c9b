import { DurableObject } from "cloudflare:workers";

export interface Env {
  SHOW: DurableObjectNamespace<Show>;
  // Numbers in the configuration, text when they come from `--var` or `.dev.vars`.
  SEATS: number | string;
  HOLD_SECONDS: number | string;
}

export type Availability = { free: number; held: number; sold: number };
export type Hold = { id: string; seats: number[]; expiresAt: number };

/** One show's seats. A seat is free, held by one buyer until `expires_at`, or sold. */
export class Show extends DurableObject<Env> {
  private readonly sql = this.ctx.storage.sql;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    this.sql.exec(`CREATE TABLE IF NOT EXISTS seats (
      number INTEGER PRIMARY KEY,
      state TEXT NOT NULL DEFAULT 'free' CHECK (state IN ('free', 'held', 'sold')),
      hold TEXT,
      expires_at INTEGER
    )`);
    const { count } = this.sql.exec<{ count: number }>("SELECT count(*) AS count FROM seats").one();
    for (let number = count + 1; number <= Number(env.SEATS); number++) {
      this.sql.exec("INSERT INTO seats (number) VALUES (?)", number);
    }
  }

  availability(): Availability {
    const query = `SELECT sum(state = 'free') AS free, sum(state = 'held') AS held, sum(state = 'sold') AS sold FROM seats`;
    return this.sql.exec<Availability>(query).one();
  }

  /** Holds `count` seats, or none if fewer are free. No other call runs between the check and the write. */
  async hold(count: number): Promise<Hold | null> {
    const seats = this.seatsWhere("state = 'free'").slice(0, count);
    if (seats.length < count) return null;

    const hold = { id: crypto.randomUUID(), seats, expiresAt: Date.now() + Number(this.env.HOLD_SECONDS) * 1000 };
    for (const seat of seats) {
      const update = "UPDATE seats SET state = 'held', hold = ?, expires_at = ? WHERE number = ?";
      this.sql.exec(update, hold.id, hold.expiresAt, seat);
    }
    await this.scheduleNextExpiry();
    return hold;
  }

  /** The seats bought: none if the hold has expired. Buying twice gives the same seats, so a buyer can retry. */
  buy(hold: string): number[] {
    // An alarm may run late, so the time is checked here too.
    this.sql.exec("UPDATE seats SET state = 'sold', expires_at = NULL WHERE hold = ? AND expires_at > ?", hold, Date.now());
    return this.seatsWhere("hold = ? AND state = 'sold'", hold);
  }

  async alarm(): Promise<void> {
    const release = "UPDATE seats SET state = 'free', hold = NULL, expires_at = NULL WHERE expires_at <= ?";
    this.sql.exec(release, Date.now());
    await this.scheduleNextExpiry();
  }

  // The alarm commits together with the seats, so no crash can leave a hold that never expires.
  private async scheduleNextExpiry(): Promise<void> {
    const { next } = this.sql.exec<{ next: number | null }>("SELECT min(expires_at) AS next FROM seats").one();
    if (next !== null) await this.ctx.storage.setAlarm(next);
  }

  private seatsWhere(condition: string, ...values: string[]): number[] {
    const rows = this.sql.exec<{ number: number }>(`SELECT number FROM seats WHERE ${condition} ORDER BY number`, ...values);
    return rows.toArray().map((row) => row.number);
  }
}
