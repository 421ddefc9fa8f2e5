import { chooseHalf, type Half } from "./trial.ts";

export interface ToolCase {
  half: Half;
  name: string;
  description: string;
  prompt: string;
  /** The right arguments, which also give the schema. */
  expected: Record<string, string | number | boolean>;
}

const CASES: [string, string, string, ToolCase["expected"]][] = [
  ["close_ticket", "Closes a ticket by its number.", "Close ticket 4172.", { number: 4172 }],
  ["get_weather", "Gives the weather in a city.", "What is the weather in Tromsø?", { city: "Tromsø" }],
  ["set_flag", "Switches a feature flag.", "Switch the flag dark_mode off.", { flag: "dark_mode", enabled: false }],
  ["scale_service", "Sets a service's replica count.", "Scale billing to 6 replicas.", {
    service: "billing",
    replicas: 6,
  }],
  ["find_user", "Looks a user up by login.", "Look up the user with the login u2291.", { login: "u2291" }],
  ["tag_release", "Tags a commit as a release.", "Tag commit 9f3c2ab as v2.4.0.", { commit: "9f3c2ab", tag: "v2.4.0" }],
  ["purge_cache", "Purges the CDN for a path.", "Purge the CDN for /assets/app.js.", { path: "/assets/app.js" }],
  ["convert_money", "Converts between currencies.", "Convert 250 from EUR to JPY.", {
    amount: 250,
    from: "EUR",
    to: "JPY",
  }],
  ["mute_alert", "Mutes an alert for some minutes.", "Mute disk-full for 45 minutes.", {
    alert: "disk-full",
    minutes: 45,
  }],
  ["count_rows", "Counts the rows of a database table.", "How many rows has the table orders?", { table: "orders" }],
  ["rerun_job", "Runs a CI job again.", "Run CI job 88213 again.", { job: 88213 }],
  ["post_message", "Posts to a chat channel.", 'Post "done" to the channel builds.', {
    channel: "builds",
    text: "done",
  }],
];

export const TOOL_CASES: ToolCase[] = CASES.map(([name, description, prompt, expected], index) => ({
  half: chooseHalf(index),
  name,
  description,
  prompt,
  expected,
}));
