// Submits the browser's time zone, which determines the dates of a calendar file's UTC times.
const field = document.querySelector('input[name="zone"]');
if (field) field.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
