// Prints, as JSON, the days that date-holidays calls public holidays: node opinion.js FIRST LAST COUNTRY...
// A holiday counts for each date whose noon it covers, so one that starts on its eve counts once.
import Holidays from "date-holidays";

const [first, last, ...countries] = process.argv.slice(2);
const hour = 3600_000;
const days = {};
for (const country of countries.filter((code) => code in new Holidays().getCountries())) {
  const calendar = new Holidays(country, { types: ["public"], timezone: "UTC" });
  days[country] = [];
  for (let year = first - 1; year <= last; year++) {
    for (const { start, end } of calendar.getHolidays(year)) {
      for (let noon = Math.ceil((start - 12 * hour) / (24 * hour)) * 24 * hour + 12 * hour; noon < end; noon += 24 * hour) {
        days[country].push(new Date(noon).toISOString().slice(0, 10));
      }
    }
  }
}
console.log(JSON.stringify(days));
