// The wording of Cloudflare's plugin for bad arguments.

export function argumentError(helper: string, fault: string): TypeError {
  return new TypeError(`Failed to execute '${helper}': ${fault}`);
}

/** `maker` names the helpers that make a value of the type. */
export function mistypedParameter(helper: string, position: number, type: string, maker?: string): TypeError {
  const advice = maker === undefined ? "" : `\nYou must call ${maker} to get ${/^[AEIOU]/.test(type) ? "an" : "a"} '${type}' instance.`;
  return argumentError(helper, `parameter ${position} is not of type '${type}'.${advice}`);
}
