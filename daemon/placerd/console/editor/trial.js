// The dry run of an edit, on the workload as it is now.

import { exactWorkload, send } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { stepsIn } from "../lib/steps.js";
import { pause } from "../lib/time.js";
import { idOf, requestFor, rulesOf } from "./rule.js";

const MOST_TRIES = 5;

/**
 * Tries `rule` (null for none) in place of `base.original`. If that rule has gone, it gives
 * `theirs` instead: the rules that have come since `base.workload`.
 */
export async function rehearseEdit(base, rule) {
  for (let tries = 1; tries <= MOST_TRIES; tries++) {
    const workload = await exactWorkload(base.workload.workload);
    const ids = rulesOf(workload).map(idOf);
    const index = base.original ? ids.indexOf(idOf(base.original)) : ids.length;
    if (index < 0) {
      const seen = rulesOf(base.workload).map(idOf);
      return { workload, theirs: rulesOf(workload).filter((each) => !seen.includes(idOf(each))) };
    }
    if (rule && ids.toSpliced(index, 1).includes(idOf(rule))) {
      throw new Error("the workload has this rule already");
    }
    const event = requestFor(workload, index, rule);
    const answer = await send({ ...event, dry_run: true });
    if (answer.generation === workload.generation) {
      return { workload, event, answer, steps: stepsIn(answer, workload.placements) };
    }
    await pause(200 * tries); // a standby answers questions a little behind its leader
  }
  throw new Error("the workload keeps changing; preview it again when it has settled");
}

/** What saving would destroy, in words. The person must agree to that. */
export function lossesIn({ answer, steps }) {
  const losses = [
    steps.eviction.count > 0 && `evict ${counted(steps.eviction.count, "replica")} of others`,
    steps.removal.count > 0 && `remove ${counted(steps.removal.count, "replica")}`,
    answer.cancels && `cancel the waiting update ${answer.cancels}`,
  ];
  return losses.filter(Boolean).join(" and ");
}
