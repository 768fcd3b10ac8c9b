export default "imported late";
